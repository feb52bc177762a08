//! The table of times.

use crate::support::geometric_mean;
use crate::torch::TorchTimes;
use crate::workload::Times;
use std::time::Duration;

pub struct Row {
    pub name: &'static str,
    pub size: String,
    /// The tape's gradients, which PyTorch's are compared with.
    pub gradients: Vec<Vec<f32>>,
    pub times: Times,
    pub torch: Option<TorchTimes>,
}

impl Row {
    /// The tape's backward pass, in units of the one written by hand.
    fn cost(&self) -> Option<f64> {
        Some(self.times.backward.div_duration_f64(self.times.by_hand))
    }

    /// The speed of the whole gradient, beside autograd on the same formula.
    fn speed(&self) -> Option<f64> {
        Some(self.torch?.formula.div_duration_f64(self.times.whole))
    }

    /// The same beside PyTorch's own operator, where it has one and that is faster.
    fn speed_beside_best(&self) -> Option<f64> {
        let TorchTimes { formula, operator } = self.torch?;
        let best = operator.map_or(formula, |operator| operator.min(formula));
        Some(best.div_duration_f64(self.times.whole))
    }
}

pub fn print(rows: &[Row]) {
    println!("Times are in µs. a and b are backward passes; c, d and e are forward and backward together.\n");
    println!(
        "| Workload | Size | a: by hand | b: tape | b/a | c: tape | d: PyTorch's formula | d/c \
         | e: PyTorch's operator | min(d, e)/c |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for row in rows {
        let cells = [
            micros(Some(row.times.by_hand)),
            micros(Some(row.times.backward)),
            ratio(row.cost()),
            micros(Some(row.times.whole)),
            micros(row.torch.map(|torch| torch.formula)),
            ratio(row.speed()),
            micros(row.torch.and_then(|torch| torch.operator)),
            ratio(row.speed_beside_best()),
        ];
        println!("| {} | {} | {} |", row.name, row.size, cells.join(" | "));
    }
    let [cost, speed, speed_beside_best] = [Row::cost, Row::speed, Row::speed_beside_best].map(|column| {
        let ratios: Option<Vec<f64>> = rows.iter().map(column).collect();
        ratio(ratios.map(|ratios| geometric_mean(&ratios)))
    });
    println!("| Geometric mean | | | | {cost} | | | {speed} | | {speed_beside_best} |\n");
}

fn micros(time: Option<Duration>) -> String {
    time.map_or("–".into(), |time| format!("{:.1}", time.as_secs_f64() * 1e6))
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or("–".into(), |ratio| format!("{ratio:.2}×"))
}
