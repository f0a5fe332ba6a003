"""One request, in each server's shape."""

CUPS = {"type": "object", "properties": {"cups": {"type": "integer"}}, "required": ["cups"]}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
SYSTEM, ASK, PREFILL = (
    {"role": r, "content": c} for r, c in (("system", "Be brief"), ("user", "Tea?"), ("assistant", "{"))
)
MESSAGES = [SYSTEM, *TURNS, ASK, PREFILL]
SAME = {
    "history": [SYSTEM, *TURNS],
    "prompt": "Tea?",
    "prefill": "{",
    "constraint": {"source": CUPS, "object_keys": "named", "after": "{", "free_tokens": 0},
    "sampling": {"temperature": 0.5, "top_p": 0.9},
    "max_tokens": 30,
    "stop": ["END"],
}
NUMBERS = {"temperature": 0.5, "top_p": 0.9}
OPENAI = {"messages": MESSAGES, **NUMBERS, "max_tokens": 30, "stop": "END"}
PARTS = [{"role": "model" if m["role"] == "assistant" else "user", "parts": [{"text": m["content"]}]} for m in MESSAGES]
SHAPES = {
    "openai": {
        **OPENAI,
        "messages": [{"role": "developer", "content": [{"type": "text", "text": "Be brief"}]}, *MESSAGES[1:]],
        "max_tokens": None,
        "max_completion_tokens": 30,
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": CUPS}},
    },
    "openai tool": {**OPENAI, "tools": [{"type": "function", "function": {"name": "f", "parameters": CUPS}}]},
    "responses": {
        "instructions": "Be brief",
        "input": [
            *TURNS,
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tea?"}]},
            PREFILL,
        ],
        "text": {"format": {"type": "json_schema", "name": "n", "schema": CUPS}},
        "max_output_tokens": 30,
        "stop": ["END"],
        **NUMBERS,
    },
    "vllm": {
        **OPENAI,
        "top_k": -1,
        "min_p": None,
        "structured_outputs": {"json": CUPS},
        "continue_final_message": True,
    },
    "older vllm": {**OPENAI, "extra_body": {"guided_json": CUPS, "top_k": -1}},
    "llama.cpp": {
        **OPENAI,
        "max_tokens": None,
        "n_predict": 30,
        "json_schema": CUPS,
        "repeat_penalty": 1,
        "grammar": "",
    },
    "llama.cpp's format": {**OPENAI, "response_format": {"type": "json_object", "schema": CUPS}},
    "ollama": {"messages": MESSAGES, "format": CUPS, "options": {**NUMBERS, "num_predict": 30, "stop": ["END"]}},
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief"}],
        "messages": MESSAGES[1:],
        "output_config": {"format": {"type": "json_schema", "schema": CUPS}},
        "max_tokens": 30,
        "stop_sequences": ["END"],
        **NUMBERS,
    },
    "anthropic tool": {
        **OPENAI,
        "tools": [{"name": "g", "input_schema": {}}, {"name": "f", "input_schema": CUPS}],
        "tool_choice": {"type": "tool", "name": "f"},
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": PARTS[1:],
        "generationConfig": {
            **{"temperature": 0.5, "topP": 0.9, "maxOutputTokens": 30, "stopSequences": ["END"]},
            **{"responseMimeType": "application/json", "responseSchema": CUPS},
        },
    },
    "gemini tool": {
        **OPENAI,
        "tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "g"}, {"name": "f", "parameters": CUPS}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
    },
    "a batch's line": {"custom_id": "1", "url": "/v1/chat/completions", "body": {**OPENAI, "guided_json": CUPS}},
}
