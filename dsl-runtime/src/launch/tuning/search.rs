//! One search for the fastest plan: orders candidates, times them as they arrive, and refines the best.

use super::candidate::{Candidate, Outcome, Workshop};
use super::contest::{Contest, Standing};
use super::history::Profile;
use super::{Launch, Subject, Trial, Winner, plans};
use crate::backend::{Backend, Kernel, Reading, Stopwatch};
use crate::compiler::{Plan, Request, Sample, Source};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

/// Not counting the model's.
const MOST_PLANS: usize = 16;
/// The champion is refined once no more than this many contenders are undecided, so that LLVM works while the driver
/// loads those.
const OVERLAP: usize = 2;

/// One contender.
struct Entrant {
    plan: Plan,
    code: Code,
    is_logged: bool,
}

enum Code {
    Model(Arc<Kernel>),
    Ordered(Receiver<Outcome>),
    Loaded(Candidate),
    Failed,
}

impl Entrant {
    fn kernel(&self) -> Option<&Arc<Kernel>> {
        match &self.code {
            Code::Model(kernel) | Code::Loaded(Candidate { kernel, .. }) => Some(kernel),
            Code::Ordered(_) | Code::Failed => None,
        }
    }
}

pub(super) struct Search {
    pub profile: Profile,
    sample: Sample,
    workshop: Arc<Workshop>,
    contest: Contest,
    /// In the contest's order. Losers stay loaded to the end, as unloading would hold up the loads.
    entrants: Vec<Entrant>,
    /// With the number of each trial, oldest first.
    running: VecDeque<(Arc<Stopwatch>, usize)>,
    /// Whether it only tries the winner of an earlier process.
    is_rematch: bool,
    has_tried_runner_up: bool,
}

pub(super) enum Progress {
    Going(Option<Trial>),
    /// With no winner if it was given up.
    Ended(Option<Winner>),
}

impl Search {
    pub fn start(subject: &Subject, profile: Profile, source: Source) -> Self {
        let launch = profile.launch();
        let sample = launch.sample(subject.cuda.properties());
        let model = &subject.kernel.explanation;
        subject.log.started(*launch.shape, &model.plan);
        let remembered = subject.memory.recall(&sample);
        let is_rematch = remembered.is_some();
        let plans = match remembered {
            Some((_, plan)) => plan.into_iter().collect(),
            None => plans::opening(model, &profile),
        };
        let request = Request { variant: subject.variant, sample: Some(sample.clone()), plan: None };
        let code = Code::Model(subject.kernel.clone());
        let mut search = Self {
            workshop: Workshop::new(subject, &source, request, *launch.shape),
            profile,
            sample,
            contest: Contest::new(),
            entrants: vec![Entrant { plan: model.plan.clone(), code, is_logged: false }],
            running: VecDeque::new(),
            is_rematch,
            has_tried_runner_up: false,
        };
        search.order(plans);
        search
    }

    /// Skips the plans that have been ordered.
    fn order(&mut self, plans: Vec<Plan>) {
        for (index, plan) in plans.into_iter().enumerate() {
            if self.entrants.len() <= MOST_PLANS && self.entrants.iter().all(|entrant| entrant.plan != plan) {
                let code = Code::Ordered(self.workshop.order(plan.clone(), index + 1));
                self.entrants.push(Entrant { plan, code, is_logged: false });
                self.contest.invite();
            }
        }
    }

    pub fn visit(&mut self, subject: &Subject, launch: Launch<'_>) -> Progress {
        let is_like_profile = self.profile.blocks.contains(&launch.blocks());
        if is_like_profile && !self.profile.confirm(launch) {
            subject.log.line(format_args!("given up, as a constant changed"));
            self.retire(None);
            return Progress::Ended(None);
        }
        self.receive(subject);
        self.read_stopwatches();
        self.log_verdicts(subject);
        if !self.is_rematch {
            self.refine();
        }
        if self.contest.undecided() == 0 {
            return Progress::Ended(self.finish(subject));
        }
        if !is_like_profile {
            self.contest.skip();
            return Progress::Going(None);
        }
        Progress::Going(self.trial(subject, launch))
    }

    fn receive(&mut self, subject: &Subject) {
        for (number, entrant) in self.entrants.iter_mut().enumerate() {
            let Code::Ordered(receiver) = &entrant.code else { continue };
            let outcome = match receiver.try_recv() {
                Ok(outcome) => outcome,
                Err(TryRecvError::Empty) => continue,
                Err(TryRecvError::Disconnected) => Err("its job did not finish".into()),
            };
            match outcome {
                Ok(candidate) => {
                    entrant.code = Code::Loaded(candidate);
                    self.contest.arrive(number);
                }
                Err(reason) => {
                    subject.log.dropped(&entrant.plan, &reason);
                    entrant.code = Code::Failed;
                    self.contest.withdraw(number);
                }
            }
        }
    }

    fn read_stopwatches(&mut self) {
        let before = self.running.len();
        while let Some((stopwatch, trial)) = self.running.front_mut() {
            match stopwatch.read() {
                Reading::Running => break,
                Reading::Time(time) => self.contest.record(*trial, Some(time.as_secs_f64())),
                Reading::Void => self.contest.record(*trial, None),
            }
            self.running.pop_front();
        }
        if self.running.len() < before {
            self.contest.judge();
        }
    }

    fn log_verdicts(&mut self, subject: &Subject) {
        for (number, entrant) in self.entrants.iter_mut().enumerate() {
            let standing = self.contest.standing(number);
            if let Code::Loaded(candidate) = &entrant.code
                && !entrant.is_logged
                && standing != Standing::Challenger
            {
                subject.log.judged(candidate, &self.contest, number);
                entrant.is_logged = true;
            }
        }
    }

    fn refine(&mut self) {
        let champion = self.contest.champion();
        // The model's code is refined last, as it seldom stays.
        let most_undecided = if champion == 0 { 0 } else { OVERLAP };
        if self.contest.undecided() > most_undecided {
            return;
        }
        let Some(kernel) = self.entrants[champion].kernel() else { return };
        let mut plans = plans::neighbours(&kernel.explanation, &self.profile);
        // Constants may be all that kept the runner-up from winning.
        if champion == 0 && !std::mem::replace(&mut self.has_tried_runner_up, true) {
            let timed =
                (1..self.entrants.len()).filter_map(|number| Some((number, self.contest.ratio(number)?)));
            let merges_otherwise =
                |(number, _): &(usize, f64)| self.entrants[*number].plan.merge != self.entrants[0].plan.merge;
            let runner_up = timed.filter(merges_otherwise).min_by(|a, b| a.1.total_cmp(&b.1));
            plans.extend(
                runner_up
                    .map(|(number, _)| plans::toggle_constants(&self.entrants[number].plan, &self.profile)),
            );
        }
        self.order(plans);
    }

    fn trial(&mut self, subject: &Subject, launch: Launch<'_>) -> Option<Trial> {
        let entrants = &self.entrants;
        let fitting =
            |number: usize| entrants[number].kernel().filter(|kernel| subject.can_run(kernel, launch));
        let scheduled = self
            .contest
            .schedule(self.profile.class(launch), launch.blocks(), |number| fitting(number).is_some());
        if let Some((contender, trial)) = scheduled {
            let stopwatch = Stopwatch::new(subject.cuda.clone());
            self.running.push_back((stopwatch.clone(), trial));
            return Some(Trial { kernel: fitting(contender)?.clone(), stopwatch: Some(stopwatch) });
        }
        Some(Trial { kernel: fitting(self.contest.champion())?.clone(), stopwatch: None })
    }

    fn finish(&self, subject: &Subject) -> Option<Winner> {
        let champion = self.contest.champion();
        let kernel = self.entrants[champion].kernel()?.clone();
        self.retire(Some(champion));
        subject.log.ended(&kernel.explanation.plan, &self.contest);
        let blocks = self.profile.blocks.clone();
        // A search in which nothing could be compared says nothing to the next process.
        let has_compared = (1..self.entrants.len()).any(|number| self.contest.ratio(number).is_some());
        if has_compared && !self.is_rematch {
            let plan = (champion != 0).then(|| &self.entrants[champion].plan);
            subject.memory.remember(&self.sample, blocks.clone(), plan);
        }
        Some(Winner { kernel, blocks })
    }

    /// Sees to it that no launch or wait has to unload a loser.
    fn retire(&self, winner: Option<usize>) {
        for (number, entrant) in self.entrants.iter().enumerate() {
            match &entrant.code {
                Code::Loaded(candidate) if Some(number) != winner => candidate.kernel.unload_in_background(),
                Code::Ordered(receiver) => {
                    receiver
                        .try_iter()
                        .flatten()
                        .for_each(|candidate| candidate.kernel.unload_in_background());
                }
                Code::Model(_) | Code::Loaded(_) | Code::Failed => {}
            }
        }
    }
}
