//! Go object files and archives.
