"""Uploads to S3. It needs the extra `s3`."""

import logging
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, unquote

from webstudy.studies.feeds.delivery.parcels import Parcel, Undeliverable

_CLIENTS_LOCK = threading.Lock()


class Buckets:
    """Reaches S3 buckets, with one client for each login."""

    def __init__(self, timeout: float, options: Mapping[str, str | None]) -> None:
        self._timeout = timeout
        self._options = options
        self._clients: dict[tuple[str | None, ...], Any] = {}

    def put(self, parcel: Parcel, url: SplitResult) -> None:
        """Uploads an archive. No draft is needed, as S3 shows an object only once it is whole."""
        try:
            from botocore import exceptions
        except ImportError:
            raise ValueError("s3:// needs boto3: pip install boto3") from None
        key = f"{unquote(url.path).strip('/')}/{parcel.archive.name}".lstrip("/")
        try:
            with parcel.archive.open("rb") as data:
                self._client(url).put_object(Bucket=url.hostname, Key=key, Body=data)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise Undeliverable(str(error), may_pass=status >= 500 or status == 429) from None
        except exceptions.BotoCoreError as error:
            parcel.is_unconfirmed |= isinstance(error, exceptions.HTTPClientError)
            passing = exceptions.ConnectionError, exceptions.HTTPClientError
            raise Undeliverable(str(error), may_pass=isinstance(error, passing)) from None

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
