//! Objects from files, folders, archives and stdin.
