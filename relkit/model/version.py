"""The release. It is part of what decides whether a stored file must be read again."""

VERSION = "1.0.0"
