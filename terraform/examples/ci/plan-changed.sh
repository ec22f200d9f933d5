#!/usr/bin/env bash
# Plans and reviews each environment that has changed since a commit, readers of a state after its writer.
# Usage: plan-changed.sh COMMIT [apply]. The reviews are printed as Markdown.
set -euo pipefail

environments=$(tfwarden roots --since "$1" --format json | jq -c '.environments[]')
while read -r environment; do
  [ -n "$environment" ] || continue
  field() { jq -r "$1" <<<"$environment"; }
  mapfile -t for_init < <(field '.init_arguments[]')
  mapfile -t for_plan < <(field '.arguments[]')
  program=$(field 'if .terragrunt then "terragrunt" else "terraform" end')
  (
    cd "$(field .directory)"
    echo "## $(field '.state // .directory')"
    "$program" init -input=false -reconfigure "${for_init[@]}" >&2
    TF_WORKSPACE=$(field '.workspace // "default"')
    export TF_WORKSPACE
    "$program" plan -input=false -out=tfplan "${for_plan[@]}" >&2
    # Exit codes 2 and 3 are for the reviewers to weigh.
    tfwarden review tfplan --format markdown || [ $? -ne 1 ]
    if [ "${2:-}" = apply ]; then
      status=0
      "$program" apply -input=false tfplan >&2 || status=$?
      # After a failed apply this looks for a state that could not be saved.
      tfwarden record -- "${for_plan[@]}" >&2
      exit "$status"
    fi
  ) </dev/null
done <<<"$environments"
