"""What the tasks share: a grounded problem, its circuit, and its worlds."""
