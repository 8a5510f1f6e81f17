"""Running and tuning models: the backends, connector training and the detector."""
