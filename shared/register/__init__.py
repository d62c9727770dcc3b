"""Who is in each photograph: sites, patients, episodes, and corrections to them."""
