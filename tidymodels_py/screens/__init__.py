"""Fast fits for ``each=``: one formula, with thousands of columns in turn."""
