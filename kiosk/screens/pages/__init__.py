"""The pages behind the tap screen. Each gives a `View`, and none knows how it is drawn."""
