import import_cycles


def cycles_in(root, **files):
    for name, text in (files | {"lib": "", "a__mod": "", "b__mod": ""}).items():
        path = root / "crates/c/src" / f"{name.replace('__', '/')}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return list(import_cycles.cycles(root))


def test_two_folders_that_import_each_other_are_found_though_no_two_files_do(tmp_path):
    one_way = {"a__x": "use crate::b::y::Y;", "b__y": "", "a__w": ""}
    assert cycles_in(tmp_path, **one_way) == []
    assert cycles_in(tmp_path, **one_way, b__z="use crate::a::w::W;") in (
        ["crates/c/src: a <- b <- a"],
        ["crates/c/src: b <- a <- b"],
    )
