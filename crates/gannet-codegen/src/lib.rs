//! Machine code from SSA.
