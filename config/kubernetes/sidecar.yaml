# A daemon in each trainer's pod, which hands batches over in shared memory. Needs Kubernetes 1.29.
# Set both images, and add your pipelines, data volumes and accelerators. See docs/fleet.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: infeedd-sidecar
data:
  infeedd.yaml: |
    cache_folder_limit: 32GiB # below the sizeLimit of the volume, at which the pod is evicted
    log_format: json
    pipelines:
      train:
        source: {format: synthetic, count: 100000, size: [224, 224], classes: 1000}
        batch_size: 128
        epochs: forever
        fields:
          image: {transforms: [{normalize: imagenet}, {cast: bfloat16}]}
          label: {transforms: [{cast: int32}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      # One user for both containers, so that the trainer may open the daemon's sockets.
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: infeedd
          image: infeedd:0.1.0
          # Makes it a sidecar: ready before the trainer starts, and stopped after it ends.
          restartPolicy: Always
          args: [serve, -c, /etc/infeedd/infeedd.yaml]
          env:
            - &address {name: INFEEDD_ADDRESS, value: "unix:/run/infeedd/infeedd.sock"}
          # threads and memory_limit follow the limits.
          resources:
            limits: {cpu: "36", memory: 16Gi}
            requests: {ephemeral-storage: 36Gi}
          # An HTTP probe comes from outside the pod, and would need an open port and so TLS.
          startupProbe:
            exec: {command: [infeedd, status]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900 # half an hour to index the datasets
          livenessProbe:
            exec: {command: [infeedd, status]}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &sockets {name: sockets, mountPath: /run/infeedd}
            - {name: config, mountPath: /etc/infeedd, readOnly: true}
            - {name: cache, mountPath: /var/cache/infeedd}
      containers:
        - name: trainer
          image: your-trainer
          env: [*address]
          securityContext: *confined
          volumeMounts: [*sockets]
      volumes:
        - {name: sockets, emptyDir: {sizeLimit: 1Mi}}
        - {name: cache, emptyDir: {sizeLimit: 36Gi}}
        - {name: config, configMap: {name: infeedd-sidecar}}
