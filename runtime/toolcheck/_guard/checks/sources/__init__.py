"""Where a value may come from (`x-from`), and where a path may lead (`x-under`)."""
