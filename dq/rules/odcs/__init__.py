"""Rules that only ODCS spells: its library metrics and type options."""
