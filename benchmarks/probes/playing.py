"""Loops that play a list of joint actions through each interface. Each returns its steps."""


def single(env, actions) -> int:
    for joint in actions:
        _, _, terminated, truncated, _ = env.step(joint)
        if terminated or truncated:
            env.reset()
    return len(actions)


def parallel(env, actions) -> int:
    for joint in actions:
        env.step(joint)
        if not env.agents:
            env.reset()
    return len(actions)


def vector(envs, actions) -> int:
    for joint in actions:
        envs.step(joint)
    return len(actions) * envs.num_envs
