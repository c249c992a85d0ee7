"""Finding what is wrong with a deployment. Each check says what it found, and what to do."""
