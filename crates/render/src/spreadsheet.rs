//! CSV in which no cell is a formula.

use crate::text::clean;

fn as_text(cell: &str) -> String {
    let cell = clean(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

pub fn csv<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> std::io::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        // In many countries, a spreadsheet begins a new cell at a semicolon.
        writer.write_record(row.map(|cell| cell.split(';').map(as_text).collect::<Vec<_>>().join(";")))?;
    }
    writer.flush()?;
    Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
}
