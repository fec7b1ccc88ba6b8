"""What each command does, as functions that the command line and `outfold.run` both call."""
