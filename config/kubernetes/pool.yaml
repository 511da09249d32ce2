# Daemons on CPU nodes. Trainers set INFEEDD_ADDRESS=infeedd-pool:7470, which resolves to every ready pod.
# Set the image, add your pipelines and data volumes, and make the Secret infeedd-pool-tls. See docs/fleet.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: infeedd-pool
data:
  infeedd.yaml: |
    listen: [0.0.0.0:7470]
    metrics: 0.0.0.0:7471
    tls:
      certificate: /etc/infeedd-tls/tls.crt
      key: /etc/infeedd-tls/tls.key
      client_ca: /etc/infeedd-tls/ca.crt
    memory_limit: 12GiB
    cache_folder_limit: 32GiB # below the sizeLimit of the volume, at which the pod is evicted
    log_format: json
    pipelines:
      train:
        source: {format: synthetic, count: 100000, size: [224, 224], classes: 1000}
        batch_size: 128
        epochs: forever
        fields:
          image: {}
          label: {transforms: [{cast: int32}]}
---
apiVersion: v1
kind: Service
metadata:
  name: infeedd-pool
spec:
  # Headless: clients see each pod, and share steps among them by their speed.
  clusterIP: None
  selector: {app.kubernetes.io/name: infeedd-pool}
  ports:
    - {name: grpc, port: 7470, targetPort: grpc}
    - {name: metrics, port: 7471, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: infeedd-pool
spec:
  replicas: 4
  selector:
    matchLabels: {app.kubernetes.io/name: infeedd-pool}
  template:
    metadata:
      labels: {app.kubernetes.io/name: infeedd-pool}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: infeedd-pool}
      containers:
        - name: infeedd
          image: infeedd:0.1.0
          args: [serve, -c, /etc/infeedd/infeedd.yaml]
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: metrics, containerPort: 7471}
          # threads follows the limit.
          resources:
            limits: {cpu: "30", memory: 16Gi}
            requests: {ephemeral-storage: 36Gi}
          startupProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 900 # half an hour to index the datasets
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/infeedd, readOnly: true}
            - {name: tls, mountPath: /etc/infeedd-tls, readOnly: true}
            - {name: cache, mountPath: /var/cache/infeedd}
      volumes:
        - {name: config, configMap: {name: infeedd-pool}}
        - {name: tls, secret: {secretName: infeedd-pool-tls, defaultMode: 0440}}
        - {name: cache, emptyDir: {sizeLimit: 36Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: infeedd-pool
spec:
  maxUnavailable: 25%
  selector:
    matchLabels: {app.kubernetes.io/name: infeedd-pool}
