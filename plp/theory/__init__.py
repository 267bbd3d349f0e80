"""The ground program as stratified logic, and the forms in which compilers take it."""
