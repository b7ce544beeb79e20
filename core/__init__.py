"""What every builder stands on: sources, models, search, the dataset folder and the Hub."""
