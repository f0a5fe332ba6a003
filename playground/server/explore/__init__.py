"""The Explore screen's logic: from the view that a browser holds to what is drawn. No gradio in here."""
