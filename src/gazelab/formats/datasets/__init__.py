"""Public data sets' layouts, and the tables that models are fitted on."""
