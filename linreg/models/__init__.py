"""What users call: these check arguments and join the layers."""
