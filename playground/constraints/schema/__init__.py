"""JSON Schema: from the text that people hold to one plain schema (`flat`), and from that to a grammar (`compiler`)."""
