"""Pure decisions: nothing here touches a database, a clock or a log."""
