"""The time of each command and public function, at its usual size and at ten times that."""
