"""Cases with expected answers: reading them as people keep them, and scoring a reply. Audit and Compare share both."""
