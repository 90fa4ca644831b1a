"""The console. Importing a module registers its pages."""
