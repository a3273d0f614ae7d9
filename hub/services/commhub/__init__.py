"""Rules for CommHub workers, which anet does not run itself."""
