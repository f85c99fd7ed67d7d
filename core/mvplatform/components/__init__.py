"""One base class per kind of component: what a plugin author subclasses."""
