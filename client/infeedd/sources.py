"""The formats of datasets. None stands for a key's default."""

# Written by `make generate` from the program's own descriptions. Do not edit.
# ruff: noqa: A001, A002, E501, RUF100
# fmt: off
from typing import Any, Literal

from infeedd.config import builders as b


def tfrecord(
    path: Any,
    *,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """TFRecord files. The features are the keys of each tf.Example or tf.SequenceExample.

    Args:
        path: a file, a folder, a glob or a list of them
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("tfrecord", locals())


def array_record(
    path: Any,
    *,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """ArrayRecord files. The features are the keys of each tf.Example.

    Args:
        path: a file, a folder, a glob or a list of them
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("array_record", locals())


def tfds(
    path: Any,
    *,
    split: str | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """A TensorFlow Datasets folder. The features are the keys of each tf.Example.

    Args:
        path: the folder with dataset_info.json, or a folder above it
        split: the split to read, such as `train`, `train[:90%]`, `train[:4shard]`, `train+test` or
            `all` (default train)
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("tfds", locals())


def webdataset(
    path: Any,
    *,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Tar files, plain or gzipped. The features are the members' extensions, and key.

    Args:
        path: a file, a folder, a glob or a list of them
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("webdataset", locals())


def parquet(
    path: Any,
    *,
    split: str | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Parquet files, or a Hugging Face repository. The features are the columns.

    Args:
        path: a file, a folder, a glob or a list of them
        split: takes that split's files from a Hugging Face folder
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("parquet", locals())


def arrow(
    path: Any,
    *,
    split: str | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Arrow files, as in the cache of Hugging Face's datasets or a save_to_disk folder. The features are
    the columns.

    Args:
        path: a file, a folder, a glob or a list of them
        split: takes that split's files from a Hugging Face folder
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("arrow", locals())


def image_folder(
    path: Any,
    *,
    classes: b.Path | None = None,
    extensions: b.Texts | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Image files, in a folder for each class. The features are image, label and path.

    Args:
        path: a folder of class folders, or of images
        classes: a text file with a class folder's name on each line, in label order
        extensions: more kinds of file to take, such as avif, for a `python` step to decode
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("image_folder", locals())


def files(
    patterns: Any,
    *,
    keys: b.Path | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Files that are paired by name, such as images and masks. The features are the patterns' names, and
    key.

    Args:
        patterns: a mapping from each feature to a path with one *, as in {image: images/*.jpg}
        keys: a text file that lists the samples, with what * stands for on each line; by default, every
            match
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("files", locals())


def table(
    path: b.Path,
    *,
    files: Any = None,
    where: Any = None,
    columns: b.Texts | None = None,
    separator: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] | None = None,
    quotes: bool | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """A CSV, TSV or JSON Lines file, or a list of paths and labels. The features are the columns, and the
    names in `files`.

    Args:
        path: the table, or a Hugging Face folder with metadata.csv or metadata.jsonl
        files: a mapping from features to paths, which start at the table's folder and name columns in
            braces, as in {image: 'train/{id}.jpg'}; by default, a column file_name gives image
        where: takes only the rows that have these values, as in {split: train} or {fold: [0, 1, 2]}
        columns: the columns' names, for a table that has no header
        separator: what stands between cells (default auto)
        quotes: false reads quotes as plain text, as some TSV files need (default true)
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("table", locals())


def coco(
    path: b.Path,
    images: b.Path,
    *,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """A COCO annotation file and its images. The features are image, image_id, path, width and height, and
    the lists bbox, category_id, label, iscrowd, area, segmentation, keypoints and caption.

    Args:
        path: the JSON file of instances, keypoints or captions
        images: the folder that each file_name starts from
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("coco", locals())


def yolo(
    path: b.Path,
    *,
    labels: b.Path | None = None,
    classes: b.Path | None = None,
    extensions: b.Texts | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Images with a YOLO label file for each. The features are image and path, and the lists bbox (cxcywh,
    in fractions), label, and segmentation or keypoints if the files have them.

    Args:
        path: the folder of images
        labels: the folder of label files; by default, path with labels in place of images
        classes: a YAML file with names, or a text file with a name on each line; by default, one is
            looked for
        extensions: more kinds of file to take, such as avif, for a `python` step to decode
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("yolo", locals())


def npy(
    path: Any,
    *,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """NumPy arrays. The one feature, data, is a slice along the first axis.

    Args:
        path: a file, a folder, a glob or a list of them
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("npy", locals())


def synthetic(
    count: int | None = None,
    *,
    size: b.Ints | None = None,
    classes: int | None = None,
    range: Any = None,
    index: Literal["cache", "beside", "off"] | None = None,
    credentials: Literal["unsaid", "none", "service_account", "token_file", "aws_keys"] | None = None,
    credentials_file: b.Path | None = None,
    profile: str | None = None,
    region: str | None = None,
    requester_pays: bool | None = None,
    billing_project: str | None = None,
    endpoint: str | None = None,
    metadata_endpoint: str | None = None,
    ca_file: b.Path | None = None,
    connections: int | None = None,
    stall_timeout: float | None = None,
    retry_timeout: float | None = None,
    weight: float | None = None,
    rename: Any = None,
) -> dict[str, Any]:
    """Generated samples. The features are image, already decoded, and label.

    Args:
        count: how many samples (default 1281167)
        size: [height, width], or one number for both (default 224)
        classes: the number of classes; labels count up to it and start again (default 1000)
        range: takes only a part of the samples, as in [99%, 100%] or [0, 5000]
        index: where a record format's index is kept (default cache)
        credentials: how to sign in; set it for every bucket, even a public one, since `unsaid` only
            means that it is not set (default unsaid)
        credentials_file: the file with a service account's JSON key, a token, or AWS's credentials
        profile: the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first
            (default default)
        region: the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1
        requester_pays: accept the charges of an S3 bucket whose requester pays (default false)
        billing_project: the project to charge for a gs:// bucket whose requester pays
        endpoint: the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's
        metadata_endpoint: the metadata server that gives service_account its tokens; by default
            $GCE_METADATA_HOST or the VM's
        ca_file: the certificates to trust instead of the system's
        connections: the most reads in flight (default 32)
        stall_timeout: seconds of silence before a request is made again (default 10)
        retry_timeout: seconds without progress before a read fails (default 300)
        weight: in a mixture: its share of the rows, against the other weights (default 1)
        rename: in a mixture: new names for its features, as in {jpg: image}
    """
    return b.source("synthetic", locals())


def mixture(
    sources: Any,
    *,
    labels: Literal["same", "by_name", "as_stored"] | None = None,
) -> dict[str, Any]:
    """Several sources, each with its share of every batch. The features are theirs, and source, the place
    in the list.

    Args:
        sources: a list of sources, each of which may also have `weight` and `rename`
        labels: what to do if the sources name their classes differently; `same` refuses them (default
            same)
    """
    return b.source("mixture", locals())
