"""What calls take. docs/api.md explains each field, and the server checks them. None counts as left out."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Required, TypedDict
from uuid import UUID

from smsguard_client.answers import Channel, Platform, State

Id = str | int | UUID


class _SendFields(TypedDict, total=False):
    purpose: Required[str]
    step_id: Id | None
    text: str | None
    template: str | None
    variables: Mapping[str, str | float] | None
    metadata: Mapping[str, str] | None
    expires_in: float | timedelta | None
    send_at: str | datetime | None
    time_zone: str | None
    why_again: str | None
    replaces: str | UUID | None
    sensitive: bool | None
    wait: bool | None
    dry_run: bool | None


class SmsFields(_SendFields, total=False):
    to: Required[str]
    sender: str | None
    in_reply_to: str | UUID | None


class PushFields(_SendFields, total=False):
    user_id: Required[Id]
    title: str | None
    platform: Platform | None
    device_id: Id | None


class DeviceFields(TypedDict, total=False):
    user_id: Required[Id]
    device_id: Required[Id]
    platform: Required[Platform]
    token: Required[str]
    time_zone: str | None


class MessageFilters(TypedDict, total=False):
    run_id: Id | None
    to: str | None
    user_id: Id | None
    purpose: str | None
    channel: Channel | None
    state: State | None
    limit: int | None
    cursor: str | None
