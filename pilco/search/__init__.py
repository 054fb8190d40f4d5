"""Looking for a policy: proposing, improving, selecting, admitting and exploring."""
