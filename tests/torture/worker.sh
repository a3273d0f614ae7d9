# An agent, and a skill: `sh worker.sh NODE RUNS`. It notes its run, and answers with that note.
IFS= read -r job
claim=${ANET_TOKEN#"${ANET_TOKEN%????????????}"}
run="{\"node\": \"$1\", \"claim\": \"$claim\", \"pid\": $$, \"job\": ${job:-null}}"
printf '%s\n' "$run" >> "$2"
case $job in
    *'"slow"'*) sleep 0.3 ;;
    *'"fail"'*) exit 1 ;;
esac
printf %s "$run"
