//! What is particular to MySQL.
