"""The user's own server: it decodes, and we explain its reply from the top tokens that it reports."""
