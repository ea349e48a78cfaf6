models:
  main:
    provider: openai
    base_url: ${MODEL_URL:-https://api.openai.com/v1}
    model: ${MODEL}
    api_key: ${MODEL_KEY:-}

mcp:
  notes:
    command: mcp-server-filesystem
    args: ["${NOTES:-notes}"]
    env:
      PATH: ${PATH} # The server is a script, and needs to find node.
    allow: [list_directory, read_text_file, write_file]
    tools:
      list_directory: {kind: read}
      read_text_file: {kind: read}
      write_file:
        confirm: {title: "Write {path}?", verb: Write, detail: "{content}"}

agents:
  scribe:
    model: main
    instructions: You keep the team's notes. Paths are relative to the notes folder, which is ".".
    tools: [notes]
