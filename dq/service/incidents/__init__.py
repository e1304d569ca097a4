"""What the person on call does: acknowledge an incident, mute a check, approve a refused batch."""
