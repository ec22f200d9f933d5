# Each night, puts drift into the code and opens a pull request with the proof. A person decides whether to merge it.
name: accept drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: write
  id-token: write
  pull-requests: write
concurrency: accept-drift
env:
  TFWARDEN_CONFIG: ${{ vars.TFWARDEN_CONFIG }}
jobs:
  accept:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: us-east-1
      - name: Install tfwarden
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ vars.TFWARDEN_REPOSITORY }}
          RELEASE: ${{ vars.TFWARDEN_RELEASE }}
        run: |
          gh release download "$RELEASE" --pattern tfwarden-linux-x86_64.tar.gz --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          sudo tar -xzf tfwarden-linux-x86_64.tar.gz -C /usr/local/bin
      - run: terraform init -input=false
      - name: Edit the code
        env:
          STATE: ${{ vars.STATE_URL }}
        run: |
          # With exit codes 2 and 3 some drift is left, and the text says which.
          tfwarden accept "$STATE" --code . --apply --format markdown -- -var-file=production.tfvars >"$RUNNER_TEMP/text.md" || [ $? -ne 1 ]
          cat "$RUNNER_TEMP/text.md" >>"$GITHUB_STEP_SUMMARY"
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: accept-drift
        run: |
          git add --update -- . ':!*.terraform.lock.hcl'
          [ ! -e accepted.tf ] || git add accepted.tf
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name=tfwarden -c user.email=tfwarden@users.noreply.github.com commit --message "Accept drift"
          git push --force origin "HEAD:refs/heads/$BRANCH"
          if [ -n "$(gh pr list --head "$BRANCH" --json number --jq '.[].number')" ]; then
            gh pr edit "$BRANCH" --body-file "$RUNNER_TEMP/text.md"
          else
            gh pr create --head "$BRANCH" --title "Accept drift" --body-file "$RUNNER_TEMP/text.md"
          fi
