# An agent, and a skill: `sh worker.sh NODE RUNS SLOTS`. It notes its run, and answers with that note.
IFS= read -r job
claim=${ANET_TOKEN#"${ANET_TOKEN%????????????}"}
run="{\"node\": \"$1\", \"claim\": \"$claim\", \"pid\": $$, \"job\": ${job:-null}}"
# Before the note, so that each noted run of these kinds has made its file.
case $job in
    *'"fail"'* | *'"lock"'* | *'"litter"'*) printf %s "$run" > "$ANET_FILES_OUT/$claim" ;;
esac
printf '%s\n' "$run" >> "$2"
case $job in
    *'"slow"'*) sleep 0.3 ;;
    *'"fail"'*) exit 1 ;;
    *'"lock"'*) chmod 000 "$ANET_FILES_OUT/$claim" "$ANET_FILES_OUT" ;;
    *'"litter"'*)
        cd "$ANET_FILES_OUT" && mkdir -p tree/below && mkfifo pipe && chmod 555 tree . .. ;;
    *'"meet"'*)
        tries=600
        until [ "$(grep -c "\"node\": \"$1\".*\"meet\"" "$2")" -ge "$3" ]; do
            [ $((tries -= 1)) -gt 0 ] && sleep 0.1 || exit 1
        done ;;
esac
printf %s "$run"
