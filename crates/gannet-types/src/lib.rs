//! Constants, types and type checking for Go.
