"""The child processes that talk to MLflow. No other package imports MLflow."""
