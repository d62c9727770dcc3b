"""The cameras that took the photographs, and what has been learned of each."""

from sqlalchemy import JSON, Column, Float, ForeignKey, Integer, String, Text, UniqueConstraint

from retinaq.shared.database.columns import Id, UtcDateTime, now, table

cameras = table(
    "cameras",
    Column("site_id", ForeignKey("sites.id"), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    # How its photographs are known: by their tags or, where `model` is empty, by their frame.
    Column("model", Text, nullable=False),  # with the make
    Column("serial", Text),  # null where only an earlier release, which kept none, has seen the camera
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("diameter", Float),  # of the field, in widths of the frame; null until a gradable photograph shows it
    Column("merged_into", Id),  # the camera that now gets this one's photographs, and is itself not merged
    Column("photographs", Integer, nullable=False, default=0),
    Column("profile_id", Id),  # the version that holds
    Column("centre_profile", Text),  # on a laptop: stands for the last profile that a push brought back
    # Only `retinaq.shared.cameras.schedule` writes the rest.
    Column("unlearned", Integer, nullable=False, default=0),  # photographs since its dust was last looked at
    Column("learning_from", Id, index=True),  # while a look is due: the first job that it may have graded again
    Column("learning_attempt", Integer, nullable=False, default=0),  # grows at each start, and voids older messages
    Column("learning_faults", Integer, nullable=False, default=0),
    Column("learning_claimed_at", UtcDateTime),
    Column("learning_until", UtcDateTime),
)

# A trigger refuses any change to a row. A new version carries over what it does not change.
camera_profiles = table(
    "camera_profiles",
    Column("camera_id", ForeignKey("cameras.id"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("cause", String(32), nullable=False),
    Column("marks_key", String(80)),  # the marks' pictures, in the store
    Column("dust", JSON(none_as_null=True)),  # a `Dust`: where the marks are
    Column("thresholds", JSON(none_as_null=True)),
    UniqueConstraint("camera_id", "version"),
)
