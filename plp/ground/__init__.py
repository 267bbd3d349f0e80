"""From a program to the ground rules and choices that its questions depend on."""
