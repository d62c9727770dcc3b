"""What each role may do, and at which sites."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, true


class Role(StrEnum):
    UPLOADER = "uploader"
    COORDINATOR = "coordinator"
    CLINICIAN = "clinician"
    ADMINISTRATOR = "administrator"


class Permission(StrEnum):
    SIGNED_IN = "signed_in"
    UPLOAD = "upload"  # batches, their results, the camp's live list and its slips
    CORRECT = "correct"  # whose photograph it is, and of which eye
    READ = "read"  # the worklist, cases, pictures, letters and the dashboard
    FOLLOW_UP = "follow_up"  # call lists and the outcomes of referrals
    EXPORT = "export"
    REVIEW = "review"
    ADMINISTER = "administer"


_UPLOADER = {Permission.SIGNED_IN, Permission.UPLOAD}
_STAFF = _UPLOADER | {Permission.CORRECT, Permission.READ, Permission.FOLLOW_UP}
_GRANTS = {
    Role.UPLOADER: _UPLOADER,
    Role.COORDINATOR: _STAFF | {Permission.EXPORT},
    Role.CLINICIAN: _STAFF | {Permission.REVIEW},
    Role.ADMINISTRATOR: _STAFF | {Permission.EXPORT, Permission.ADMINISTER},
}


@dataclass(frozen=True)
class Caller:
    """The user behind a request, and the token or session that they came with."""

    id: int
    username: str
    name: str
    roles: frozenset[Role]
    all_sites: bool
    site_ids: frozenset[int]
    credential_id: int

    def may(self, permission: Permission) -> bool:
        return any(permission in _GRANTS[role] for role in self.roles)

    def may_see(self, site_id: int) -> bool:
        return self.all_sites or site_id in self.site_ids

    def site_filter(self, site_id: ColumnElement[Any]) -> ColumnElement[bool]:
        return true() if self.all_sites else site_id.in_(self.site_ids)
