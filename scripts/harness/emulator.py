"""Starts the emulator, and notes each call that it allows a role to make, for a second opinion.

Run it as `python -m harness.emulator FILE`.
"""

import json
import sys
from pathlib import Path
from typing import Any

from ministack.app import main
from ministack.core import iam_evaluator


def note_allowed_calls(file: Path) -> None:
    evaluate, seen = iam_evaluator.evaluate, set()

    def noting(request: Any, *policies: Any) -> Any:
        result = evaluate(request, *policies)
        if result.decision == "Allow" and request.principal_type == "AssumedRole":
            call = {
                "role": request.principal_arn.split("/")[1],
                "account": request.principal_account,
                "action": request.action,
                "resource": request.resource_arn,
                "context": {key: value for key, value in request.service_context.items() if value is not None},
            }
            line = json.dumps(call, default=str)
            if line not in seen:
                seen.add(line)
                with file.open("a") as log:
                    log.write(line + "\n")
        return result

    iam_evaluator.evaluate = noting


if __name__ == "__main__":
    note_allowed_calls(Path(sys.argv.pop()))
    main()
