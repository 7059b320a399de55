"""The options of the commands, for training, reading input and running a job."""
