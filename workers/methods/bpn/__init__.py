"""The paper on vessel measurements and a back-propagation network."""
