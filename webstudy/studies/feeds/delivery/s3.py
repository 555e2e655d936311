"""Uploads to S3. It needs the extra `s3`."""

import logging
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, unquote

from webstudy.fetching.retrying import is_transient_status
from webstudy.runs.launching.program import install_command
from webstudy.studies.feeds.delivery.jobs import DeliveryError, DeliveryJob

_CLIENTS_LOCK = threading.Lock()
# S3 gives these with status 400.
_TRANSIENT_CODES = ("RequestTimeout", "RequestTimeoutException", "PriorRequestNotComplete")


class S3Uploader:
    """Uploads to S3 buckets, with one client for each login."""

    def __init__(self, timeout: float, options: Mapping[str, str | None]) -> None:
        self._timeout = timeout
        self._options = options
        self._clients: dict[tuple[str | None, ...], Any] = {}

    def upload(self, job: DeliveryJob, url: SplitResult) -> None:
        """Uploads an archive. It needs no `.part` file, as S3 shows only whole objects."""
        try:
            from botocore import exceptions
        except ImportError:
            raise ValueError(f"s3:// needs boto3: {install_command('boto3')}") from None
        key = f"{unquote(url.path).strip('/')}/{job.archive.name}".lstrip("/")
        try:
            with job.archive.open("rb") as data:
                self._client(url).put_object(Bucket=url.hostname, Key=key, Body=data)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            code = error.response.get("Error", {}).get("Code")
            is_transient = is_transient_status(status) or code in _TRANSIENT_CODES
            raise DeliveryError(str(error), is_transient=is_transient) from None
        except exceptions.BotoCoreError as error:
            job.is_unconfirmed |= isinstance(error, exceptions.HTTPClientError)
            network_errors = exceptions.ConnectionError, exceptions.HTTPClientError
            raise DeliveryError(
                str(error), is_transient=isinstance(error, network_errors)
            ) from None

    def _client(self, url: SplitResult) -> Any:
        from botocore import config, session

        logging.getLogger("botocore").setLevel(logging.WARNING)  # it logs signed headers
        options = dict(self._options)
        if url.username:
            options["aws_access_key_id"] = unquote(url.username)
            options["aws_secret_access_key"] = unquote(url.password or "")
            options["aws_session_token"] = None
        limits = config.Config(
            connect_timeout=self._timeout,
            read_timeout=self._timeout,
            retries={"total_max_attempts": 1},
        )
        login = url.username, url.password
        with _CLIENTS_LOCK:
            if login not in self._clients:
                client = session.get_session().create_client("s3", config=limits, **options)
                self._clients[login] = client
        return self._clients[login]
