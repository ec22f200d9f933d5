"""Seeded expressions mean the same to tfwarden as to `terraform console`, or else are unknown to it."""

import json
import random
import subprocess

import pytest

from harness import build, environment, tools

COUNT = 1500
VARIABLES = """
variable "rules" {
  type    = list(object({ port = number, note = optional(string, "none"), to = optional(set(string)) }))
  default = [{ port = "22", to = ["b", "a", "b"] }, { port = 443, note = 5 }]
}
variable "tags" {
  type    = map(string)
  default = { b = true, a = 1.5 }
}
"""
# Each capital letter after a sign is another expression: a text, a number, a flag, a list of texts, a map of texts.
FORMS = {
    "T": [
        ['""', '"a"', '"Web App"', '" x,y "', '"7"', '"é<&>"', '"a/b-c_d"', "var.rules[1].note", "var.tags.a", "terraform.workspace"],
        [
            '"${§T}-${§N}"', '"a ${~ §T ~} b"', '"%{ if §B }y %{~ else }n%{ endif }"', '"%{ for i, x in §L ~} ${i}=${x};%{ endfor }"',
            "<<E\n a ${§T}\n%{ for x in §L ~}\n  ${x}\n%{~ endfor ~}\nE\n", "<<-E\n    a\n      ${§N}\n    E\n",
            "lower(§T)", "upper(§T)", "title(§T)", "trimspace(§T)", "chomp(§T)", 'trim(§T, "a ")', "trimprefix(§T, §T)",
            "trimsuffix(§T, §T)", "replace(§T, §T, §T)", "substr(§T, §N, §N)", "join(§T, §L)", 'format("%s:%03d%%%v", §T, §N, §B)',
            "tostring(§N)", "jsonencode(§M)", "jsonencode([§L, §N, null])", "lookup(§M, §T, §T)", "try(§M.a, §L[1], §T)",
            "coalesce(§T, null, §N)", "element(§L, §N)", "§L[§N]", "§B ? §T : §N", "one(§L)", 'cidrsubnet("10.1.2.0/16", 4, §N)',
            "basename(§T)", "dirname(§T)", "md5(§T)", 'regex("[a-z]+", §T)', 'replace(§T, "/([a-c])+/", "<$1>")',
            "try(jsondecode(§L), lower(§M), §T)", "urlencode(§T)", 'indent(§N, "a\\n${§T}")', 'cidrhost("10.1.2.0/30", §N)',
            'cidrsubnet("2600:1f18:0:ab00::/56", 8, §N)', 'cidrnetmask("10.0.0.0/${§N}")', "yamlencode(§M)",
            "yamlencode([§L, §M, §N, null, { a = [§T, §M] }])", 'yamlencode({ a = { b = §L, c = "x\\n\\n ${§T}y" }, d = §B })',
            'yamlencode({ a = "${join("", range(42))}${§T} ${§T} z" })',
        ],
    ],
    "N": [
        ["0", "1", "2", "-1", "3", "2.5", "1e2", "var.rules[0].port"],
        [
            "§N + §N * §N", "§N - §N", "§N / 2", "§N % 2", "-§N", "length(§L)", "length(§M)", "length(§T)", "max(§N, §N)",
            "min([§N, §N]...)", "abs(§N)", "ceil(§N)", "floor(§N)", "sum([§N, §N])", "index(§L, §T)", "tonumber(§T)", "parseint(§T, 16)", "§B ? §N : §N",
        ],
    ],
    "B": [
        ["true", "false"],
        [
            "!§B", "§B && §B", "§B || §B", "§N < §N", "§N >= §N", "§T == §T", "§T != §N", "§L == §L", "§M != null", "contains(§L, §T)",
            "can(§M.a)", "startswith(§T, §T)", "endswith(§T, §T)", "strcontains(§T, §T)", "alltrue([§B, §B])", "anytrue([§B])",
        ],
    ],
    "L": [
        ['["b", "a", "", "b"]', "[]", '["a"]', "var.rules[*].note", "var.rules.*.note", "tolist(var.rules[0].to)"],
        [
            "[§T, §T]", "concat(§L, §L)", "compact(§L)", "distinct(§L)", "sort(§L)", "reverse(§L)", "flatten([§L, [§T, §L]])", "keys(§M)",
            "values(§M)", 'split(",", §T)', "slice(§L, 0, §N)", "coalescelist(§L, §L)", "[for x in §L : upper(x) if §B]",
            '[for k, v in toset(§L) : "${k}${v}"]', "tolist(setunion(§L, §L))", "tolist(setsubtract(§L, §L))",
            "tolist(setintersection(§L, §L))", 'formatlist("%s-%s", §L, §T)', '[for p in setproduct(§L, §L) : join("", p)]',
            '[for c in chunklist(§L, 2) : join("+", c)]', "[for n in range(§N) : tostring(n)]", "jsondecode(jsonencode(§L))", "§T[*]",
            'regexall("[a-z]", §T)', 'regex("(a)(.)", §T)', "try(keys(§L), flatten(§M), §L)", 'cidrsubnets("10.1.0.0/16", 2, 4, §N)',
            "flatten(values(transpose({ a = §L, b = §L })))",
        ],
    ],
    "M": [
        ["{}", '{ a = "1", "b c" = "2" }', "var.tags", 'yamldecode("a: x # y\\nb: \'no\'\\n")'],
        [
            "{ a = §T, (§T) = §T }", "merge(§M, null, §M)", "{ for x in §L : x => §T }", "{ for k, v in §M : v => k if §B }",
            '{ for k, v in { for x in §L : x => x... } : k => join("", v) }', "zipmap(§L, §L)", "tomap(§M)", "merge([§M, §M]...)",
        ],
    ],
}  # fmt: skip


def expression(dice, kind, depth):
    first, *rest = dice.choice(FORMS[kind][depth > 0]).split("§")
    inner = (expression(dice, part[0], dice.randrange(depth)) + part[1:] for part in rest)
    return f"({first}{''.join(inner)})"


# The parser refuses this, so every expression beside it is read from the repaired text.
NEEDS_REPAIR = "locals {\n broken = { for x in [1] : x => true ?\n 1 :\n 2 }\n}\n"


@pytest.mark.parametrize("beside", ["", NEEDS_REPAIR], ids=["as written", "repaired"])
def test_what_it_works_out_is_what_terraform_does(tmp_path, beside):
    dice = random.Random(1)
    expressions = [expression(dice, dice.choice(list(FORMS)), 3) for _ in range(COUNT)]
    values = "".join(f'  v{n} = try({one}, "an error")\n' for n, one in enumerate(expressions))
    outputs = "".join(f'output "v{n}" {{ value = local.all.v{n} }}\n' for n in range(COUNT))
    (tmp_path / "main.tf").write_text(f"{VARIABLES}locals {{\n all = {{\n{values}}}\n}}\n{beside}")
    (tmp_path / "outputs.tf").write_text(outputs)

    def run(*command, stdin=""):
        env = environment.guarded(environment.isolated("http://127.0.0.1:9"))
        done = subprocess.run(command, cwd=tmp_path, env=env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    ours = json.loads(run(build.for_this_machine() / "examples/outputs", "main.tf", "outputs.tf"))
    (tmp_path / "outputs.tf").unlink()
    shown = run(tools.program("terraform"), "console", stdin="jsonencode(local.all)")
    theirs = json.loads(json.loads(shown))
    wrong = [
        f"{expressions[int(name[1:])]}: {value!r}, not {theirs[name]!r}"
        for name, value in ours.items()
        if value != theirs[name]
    ]
    assert not wrong, f"{len(wrong)} differ:\n" + "\n".join(sorted(wrong, key=len)[:25])
    assert len(ours) > 0.85 * COUNT
