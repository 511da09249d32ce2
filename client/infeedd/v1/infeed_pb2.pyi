from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Batch(_message.Message):
    __slots__ = ["data", "offset", "slot", "step", "warnings"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    offset: int
    slot: int
    step: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, step: _Optional[int] = ..., slot: _Optional[int] = ..., offset: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ColumnDigest(_message.Message):
    __slots__ = ["digest", "name"]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    digest: int
    name: bytes
    def __init__(self, name: _Optional[bytes] = ..., digest: _Optional[int] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ["dtype", "layout", "name", "normalization", "offset", "restore_layout", "restore_permutation", "restore_shape", "shape"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NORMALIZATION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    RESTORE_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    RESTORE_PERMUTATION_FIELD_NUMBER: _ClassVar[int]
    RESTORE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    layout: str
    name: str
    normalization: Normalization
    offset: int
    restore_layout: str
    restore_permutation: _containers.RepeatedScalarFieldContainer[int]
    restore_shape: _containers.RepeatedScalarFieldContainer[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., layout: _Optional[str] = ..., offset: _Optional[int] = ..., restore_shape: _Optional[_Iterable[int]] = ..., restore_permutation: _Optional[_Iterable[int]] = ..., restore_layout: _Optional[str] = ..., normalization: _Optional[_Union[Normalization, _Mapping]] = ...) -> None: ...

class Normalization(_message.Message):
    __slots__ = ["dtype", "fill", "mean", "repeat", "scale"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FILL_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    fill: bytes
    mean: _containers.RepeatedScalarFieldContainer[float]
    repeat: int
    scale: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, dtype: _Optional[str] = ..., mean: _Optional[_Iterable[float]] = ..., scale: _Optional[_Iterable[float]] = ..., repeat: _Optional[int] = ..., fill: _Optional[bytes] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ["batch_size", "block_count", "blocks", "client_name", "continue_on_socket", "epochs", "first_position", "normalize_on_device", "pipeline", "seed", "shared_memory", "slot_count"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_COUNT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_NAME_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_ON_SOCKET_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    FIRST_POSITION_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_ON_DEVICE_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    SLOT_COUNT_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    block_count: int
    blocks: _containers.RepeatedScalarFieldContainer[int]
    client_name: str
    continue_on_socket: bool
    epochs: int
    first_position: int
    normalize_on_device: bool
    pipeline: str
    seed: int
    shared_memory: bool
    slot_count: int
    def __init__(self, pipeline: _Optional[str] = ..., block_count: _Optional[int] = ..., blocks: _Optional[_Iterable[int]] = ..., batch_size: _Optional[int] = ..., seed: _Optional[int] = ..., epochs: _Optional[int] = ..., first_position: _Optional[int] = ..., shared_memory: bool = ..., slot_count: _Optional[int] = ..., continue_on_socket: bool = ..., client_name: _Optional[str] = ..., normalize_on_device: bool = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ["batch_bytes", "batch_size", "classes", "column_digests", "content_digest", "dataset_fingerprint", "epoch_size", "epochs", "fields", "file_hashes", "file_names", "former_advice", "former_fingerprint", "order", "pipeline_hash", "sample_count", "seed", "shared_memory", "slot_count", "step_count", "steps_per_epoch"]
    BATCH_BYTES_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    COLUMN_DIGESTS_FIELD_NUMBER: _ClassVar[int]
    CONTENT_DIGEST_FIELD_NUMBER: _ClassVar[int]
    DATASET_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    EPOCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FILE_HASHES_FIELD_NUMBER: _ClassVar[int]
    FILE_NAMES_FIELD_NUMBER: _ClassVar[int]
    FORMER_ADVICE_FIELD_NUMBER: _ClassVar[int]
    FORMER_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_HASH_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_COUNT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    SLOT_COUNT_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_EPOCH_FIELD_NUMBER: _ClassVar[int]
    STEP_COUNT_FIELD_NUMBER: _ClassVar[int]
    batch_bytes: int
    batch_size: int
    classes: _containers.RepeatedScalarFieldContainer[bytes]
    column_digests: _containers.RepeatedCompositeFieldContainer[ColumnDigest]
    content_digest: str
    dataset_fingerprint: str
    epoch_size: int
    epochs: int
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    file_hashes: str
    file_names: _containers.RepeatedScalarFieldContainer[bytes]
    former_advice: str
    former_fingerprint: str
    order: str
    pipeline_hash: str
    sample_count: int
    seed: int
    shared_memory: SharedMemory
    slot_count: int
    step_count: int
    steps_per_epoch: int
    def __init__(self, fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., batch_bytes: _Optional[int] = ..., sample_count: _Optional[int] = ..., batch_size: _Optional[int] = ..., seed: _Optional[int] = ..., epochs: _Optional[int] = ..., step_count: _Optional[int] = ..., steps_per_epoch: _Optional[int] = ..., classes: _Optional[_Iterable[bytes]] = ..., order: _Optional[str] = ..., dataset_fingerprint: _Optional[str] = ..., pipeline_hash: _Optional[str] = ..., slot_count: _Optional[int] = ..., shared_memory: _Optional[_Union[SharedMemory, _Mapping]] = ..., epoch_size: _Optional[int] = ..., content_digest: _Optional[str] = ..., file_names: _Optional[_Iterable[bytes]] = ..., file_hashes: _Optional[str] = ..., former_fingerprint: _Optional[str] = ..., former_advice: _Optional[str] = ..., column_digests: _Optional[_Iterable[_Union[ColumnDigest, _Mapping]]] = ...) -> None: ...

class PythonStatus(_message.Message):
    __slots__ = ["cpu_seconds", "deaths", "resident_bytes", "workers"]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DEATHS_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    cpu_seconds: float
    deaths: int
    resident_bytes: int
    workers: int
    def __init__(self, workers: _Optional[int] = ..., resident_bytes: _Optional[int] = ..., cpu_seconds: _Optional[float] = ..., deaths: _Optional[int] = ...) -> None: ...

class ReadRequest(_message.Message):
    __slots__ = ["open", "start_step", "step_count"]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    START_STEP_FIELD_NUMBER: _ClassVar[int]
    STEP_COUNT_FIELD_NUMBER: _ClassVar[int]
    open: Open
    start_step: int
    step_count: int
    def __init__(self, open: _Optional[_Union[Open, _Mapping]] = ..., start_step: _Optional[int] = ..., step_count: _Optional[int] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ["batch", "opened"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    batch: Batch
    opened: Opened
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ...) -> None: ...

class SharedMemory(_message.Message):
    __slots__ = ["abstract_socket", "slot_stride", "token"]
    ABSTRACT_SOCKET_FIELD_NUMBER: _ClassVar[int]
    SLOT_STRIDE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    abstract_socket: str
    slot_stride: int
    token: bytes
    def __init__(self, abstract_socket: _Optional[str] = ..., token: _Optional[bytes] = ..., slot_stride: _Optional[int] = ...) -> None: ...

class StatusReply(_message.Message):
    __slots__ = ["draining", "memory_limit_bytes", "memory_used_bytes", "pipelines", "python", "streams", "threads", "uptime_seconds", "version", "waiting_pipelines"]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    PIPELINES_FIELD_NUMBER: _ClassVar[int]
    PYTHON_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAITING_PIPELINES_FIELD_NUMBER: _ClassVar[int]
    draining: bool
    memory_limit_bytes: int
    memory_used_bytes: int
    pipelines: _containers.RepeatedScalarFieldContainer[str]
    python: PythonStatus
    streams: _containers.RepeatedCompositeFieldContainer[StreamStatus]
    threads: int
    uptime_seconds: float
    version: str
    waiting_pipelines: _containers.RepeatedCompositeFieldContainer[WaitingPipeline]
    def __init__(self, version: _Optional[str] = ..., uptime_seconds: _Optional[float] = ..., draining: bool = ..., threads: _Optional[int] = ..., memory_used_bytes: _Optional[int] = ..., memory_limit_bytes: _Optional[int] = ..., pipelines: _Optional[_Iterable[str]] = ..., streams: _Optional[_Iterable[_Union[StreamStatus, _Mapping]]] = ..., waiting_pipelines: _Optional[_Iterable[_Union[WaitingPipeline, _Mapping]]] = ..., python: _Optional[_Union[PythonStatus, _Mapping]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ["copied_batches", "open", "release_slots", "steps", "waited_nanoseconds"]
    COPIED_BATCHES_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    RELEASE_SLOTS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    WAITED_NANOSECONDS_FIELD_NUMBER: _ClassVar[int]
    copied_batches: int
    open: Open
    release_slots: _containers.RepeatedScalarFieldContainer[int]
    steps: _containers.RepeatedScalarFieldContainer[int]
    waited_nanoseconds: int
    def __init__(self, open: _Optional[_Union[Open, _Mapping]] = ..., steps: _Optional[_Iterable[int]] = ..., release_slots: _Optional[_Iterable[int]] = ..., waited_nanoseconds: _Optional[int] = ..., copied_batches: _Optional[int] = ...) -> None: ...

class StreamStatus(_message.Message):
    __slots__ = ["advice", "batches", "bound_by", "client", "client_wait_share", "daemon_wait_share", "id", "pipeline", "samples_per_second", "shared_memory", "stage"]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    BOUND_BY_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_WAIT_SHARE_FIELD_NUMBER: _ClassVar[int]
    DAEMON_WAIT_SHARE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    advice: str
    batches: int
    bound_by: str
    client: str
    client_wait_share: float
    daemon_wait_share: float
    id: int
    pipeline: str
    samples_per_second: float
    shared_memory: bool
    stage: str
    def __init__(self, id: _Optional[int] = ..., pipeline: _Optional[str] = ..., client: _Optional[str] = ..., shared_memory: bool = ..., batches: _Optional[int] = ..., samples_per_second: _Optional[float] = ..., client_wait_share: _Optional[float] = ..., daemon_wait_share: _Optional[float] = ..., bound_by: _Optional[str] = ..., stage: _Optional[str] = ..., advice: _Optional[str] = ...) -> None: ...

class WaitingPipeline(_message.Message):
    __slots__ = ["name", "reason"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    reason: str
    def __init__(self, name: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
