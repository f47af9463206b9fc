"""The three generics: tidy, glance and augment."""
