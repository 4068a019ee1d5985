//! Finds and opens the driver.
