"""The steps of long work, as log records that the command shows beside its spinner."""

import logging

steps = logging.getLogger("dq.progress")
